"""Programs that use chat completions name their tools differently. A call is fitted to what each offers."""

SHELLS = ("bash", "Bash", "shell", "run_shell_command", "run_commands")
WRITERS = ("write", "Write", "write_file", "create", "editor", "apply_patch")
READERS = ("read", "Read", "read_file", "view", "read_files")
ASKERS = ("question", "ask_user_question", "AskUserQuestion")


def _fitted(tools, names, values):
    offered = {tool["function"]["name"]: tool["function"] for tool in tools if "function" in tool}
    name = next(name for name in names if name in offered)
    keys = offered[name]["parameters"]["properties"]
    return name, {
        key: value for spellings, value in values.items() for key in spellings.split() if key in keys
    }


def run_call(tools, command):
    return _fitted(tools, SHELLS, {"command": command, "commands": [command], "description": "Run a command"})


def write_call(tools, path, text):
    added = "".join(f"+{line}\n" for line in text.splitlines())
    patch = f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch"
    if any(tool.get("custom", {}).get("name") == "apply_patch" for tool in tools):
        return "apply_patch", patch
    return _fitted(
        tools, WRITERS, {"path filePath file_path": path, "content file_text new_text": text, "input": patch}
    )


def read_call(tools, path, line):
    return _fitted(
        tools, READERS, {"path filePath file_path": path, "offset": line, "files": [{"path": path}]}
    )


def ask_call(tools, given):
    return _fitted(tools, ASKERS, given)
