"""Just enough GraphQL to answer exactly what a query asks for, with GitHub's rules for paging.

An object's fields are its attributes, and its type is its class. A field with arguments is a method.
"""

import json
import re
from types import SimpleNamespace

TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\.\.\.|\$?\w+|[^\s,]')


class Fault(Exception):
    def __init__(self, message, type="UNPROCESSABLE"):
        self.error = {"type": type, "message": message}


def page(items, first=None, last=None, after=None):
    if not 1 <= (first or last or 0) <= 100:
        raise Fault("A connection needs `first` or `last`, from 1 to 100.", "EXCESSIVE_PAGINATION")
    start = max(len(items) - last, 0) if last else int(after or 0)
    end = start + (first or last)
    info = SimpleNamespace(hasNextPage=end < len(items), endCursor=str(end))
    return SimpleNamespace(nodes=items[start:end], pageInfo=info)


class Document:
    def __init__(self, text, variables):
        self.tokens, self.variables = TOKEN.findall(text)[::-1], variables
        self.fragments, self.errors = {}, []
        while self.tokens:
            header = []
            while self.tokens[-1] != "{":
                header.append(self.tokens.pop())
            if header[0] == "fragment":
                self.fragments[header[1]] = self._selections()
            else:
                self.name, self.selections = header[1], self._selections()

    def answer(self, root):
        data = self._resolve(root, self.selections)
        return {"data": data, "errors": self.errors} if self.errors else {"data": data}

    def _take(self, token):
        return self.tokens[-1] == token and self.tokens.pop()

    def _selections(self):
        assert self._take("{")
        selections = []
        while not self._take("}"):
            if not self._take("..."):
                alias = self.tokens.pop()
                name = self.tokens.pop() if self._take(":") else alias
                arguments = self._pairs(")") if self._take("(") else {}
                selections.append((alias, name, arguments, self.tokens[-1] == "{" and self._selections()))
            elif self._take("on"):
                selections.append((None, self.tokens.pop(), {}, self._selections()))
            else:
                selections.append((None, self.tokens.pop(), {}, None))
        return selections

    def _pairs(self, closer):
        pairs = {}
        while not self._take(closer):
            key = self.tokens.pop()
            assert self._take(":")
            pairs[key] = self._value()
        return pairs

    def _value(self):
        token = self.tokens.pop()
        if token == "{":
            return self._pairs("}")
        if token == "[":
            return list(iter(self._value, "]"))
        if token.startswith("$"):
            return self.variables.get(token[1:])
        return json.loads(token) if re.match(r'"|\d|true$|false$', token) else token

    def _resolve(self, thing, selections):
        if thing is None or not selections:
            return thing
        if isinstance(thing, list):
            return [self._resolve(item, selections) for item in thing]
        result = {}
        for alias, name, arguments, inner in selections:
            if alias:
                result[alias] = self._resolve(self._field(thing, name, arguments), inner)
            elif inner is None or name == type(thing).__name__:
                result |= self._resolve(thing, inner or self.fragments[name])
        return result

    def _field(self, thing, name, arguments):
        value = type(thing).__name__ if name == "__typename" else getattr(thing, name)
        try:
            return value(**arguments) if callable(value) else value
        except Fault as fault:
            self.errors.append(fault.error)
            return None
