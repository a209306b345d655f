import subprocess

import graphql

from tests.support.github_graphql import schema

PUBLISHED = "@octokit/graphql-schema@16.0.0"


def test_whatever_the_mock_accepts_github_accepts_too(tmp_path):
    subprocess.run(["npm", "install", "--silent", "--prefix", tmp_path, PUBLISHED], check=True)
    text = (tmp_path / "node_modules/@octokit/graphql-schema/schema.graphql").read_text()
    published = graphql.build_schema(text, assume_valid=True)
    assert not [change.description for change in graphql.find_breaking_changes(schema(), published)]
