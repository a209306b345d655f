from wavedeck.supervisor.service.project.environment import Environment


def test_the_marks_of_a_parent_agent_go_and_the_users_settings_stay():
    marks = "CLAUDECODE CLAUDE_CODE_SESSION_ID CODEX_SANDBOX GEMINI_CLI OPENCODE CURSOR_AGENT AGENT"
    own = (
        "CLAUDE_CODE_USE_BEDROCK CLAUDE_CONFIG_DIR CODEX_HOME GEMINI_CLI_HOME OPENCODE_CONFIG CURSOR_API_KEY"
    )
    assert list(Environment(dict.fromkeys([*marks.split(), *own.split()], "1")).values) == own.split()
    assert Environment({"AGENT": "build-7"}).values == {"AGENT": "build-7"}
