"""Answers GraphQL through graphql-core, with GitHub's rules for paging, errors and points.

An object's fields are its attributes, and its type is its class. A field with arguments is a method.
"""

from functools import cache, lru_cache
from pathlib import Path
from types import SimpleNamespace

import graphql


class Fault(Exception):
    def __init__(self, message, type="UNPROCESSABLE"):
        super().__init__(message)
        self.type = type


def forbidden():
    return Fault("Resource not accessible by personal access token", "FORBIDDEN")


def page(items, first=None, last=None, after=None):
    if not 1 <= (first or last or 0) <= 100:
        raise Fault("A connection needs `first` or `last`, from 1 to 100.", "EXCESSIVE_PAGINATION")
    start = max(len(items) - last, 0) if last else int(after or 0)
    end = start + (first or last)
    info = SimpleNamespace(hasNextPage=end < len(items), endCursor=str(end))
    return SimpleNamespace(nodes=items[start:end], edges=items[start:end], pageInfo=info)


@cache
def schema():
    return graphql.build_schema(Path(__file__).with_name("github.graphql").read_text())


def _resolve(thing, info, **arguments):
    value = getattr(thing, info.field_name)
    return value(**arguments) if callable(value) else value


@lru_cache(maxsize=100)
class Document:
    def __init__(self, text):
        self.tree = graphql.parse(text)
        self.faults = graphql.validate(schema(), self.tree)
        self.operation = graphql.get_operation_ast(self.tree)
        self.name = self.operation.name.value
        self.writes = self.operation.operation is graphql.OperationType.MUTATION

    def answer(self, root, variables):
        if self.faults:
            return {"errors": [{"message": fault.message} for fault in self.faults]}
        result = graphql.execute_sync(
            schema(),
            self.tree,
            root,
            variable_values=variables,
            field_resolver=_resolve,
            type_resolver=lambda thing, *_: type(thing).__name__,
        )
        errors = [
            {
                "message": error.message,
                "path": error.path,
                "type": getattr(error.original_error, "type", None),
            }
            for error in result.errors or ()
        ]
        return {"data": result.data, "errors": errors} if errors else {"data": result.data}

    @property
    def points(self):
        """GitHub counts the requests that each connection would take if every page above it were full."""
        fragments = {each.name.value: each for each in self.tree.definitions}

        def requests(node, parents):
            if isinstance(node, graphql.FragmentSpreadNode):
                node = fragments[node.name.value]
            arguments = getattr(node, "arguments", None) or ()
            sizes = [int(each.value.value) for each in arguments if each.name.value in ("first", "last")]
            below = node.selection_set.selections if node.selection_set else ()
            return parents * len(sizes) + sum(
                requests(each, parents * max(sizes, default=1)) for each in below
            )

        return max(1, round(requests(self.operation, 1) / 100))
