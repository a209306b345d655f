import pytest

from wavedeck.supervisor.system.github.workflow_triggers import is_triggered


@pytest.mark.parametrize(
    ("on", "expected"),
    [
        ("pull_request", True),
        ("[schedule, push]", True),
        ("{pull_request: , workflow_dispatch: }", True),
        ("{schedule: [{cron: '0 0 * * *'}]}", False),
        ("pull_request_target", False),
        ("{pull_request: {types: [labeled]}}", False),
        ("{pull_request: {types: [opened, synchronize, edited]}}", True),
        ("{pull_request: {branches: main}}", True),
        ("{pull_request: {branches: ['release/**']}}", False),
        ("{pull_request: {branches-ignore: ['ma?in']}}", False),
        ("{pull_request: {paths: ['**.py']}}", True),
        ("{pull_request: {paths: ['*.py']}}", False),
        ("{pull_request: {paths: ['**/README.md']}}", True),
        ("{pull_request: {paths: ['src/**', '!src/*/*.py']}}", False),
        ("{pull_request: {paths-ignore: ['**.md']}}", True),
        ("{pull_request: {paths-ignore: ['**.md', 'src/**']}}", False),
        ("{push: {branches: [main]}}", False),
        ("{push: {branches: ['t-[0-9]+']}}", True),
        ("{push: {branches: ['**', '!t-*']}}", False),
        ("{push: {tags: ['v*']}}", False),
        ("{push: {tags: ['v*'], branches-ignore: [main]}}", True),
        ("[", False),
    ],
)
def test_a_workflow_runs_as_its_filters_say(on, expected):
    text = f"\ufeffname: CI\r\non: {on}\r\n".encode()
    assert is_triggered(text, "main", "t-12", ["src/shop/cart.py", "README.md"]) is expected
