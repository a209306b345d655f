"""What counts as a secret, and what must stay text."""

import threading

import pytest

from tests.support.readings import Readings
from wavedeck.supervisor.agents.states import Dialog
from wavedeck.supervisor.engine.jobs import CommandResult, Prepared
from wavedeck.supervisor.engine.prompts import digest_of
from wavedeck.supervisor.service.project.secrets import Secrets

TOKEN = "tok-4f9aQ7zLm2Xw8Rb1"


def of_file(folder, text):
    (folder / ".env").write_text(text)
    (secrets := Secrets()).learn_files(folder, [".env"])
    return secrets


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("NEXTAUTH_URL=http://localhost:3000", "Go to http://localhost:3000/login"),
        ("AUTH_PROVIDER=keycloak", "Ask keycloak first"),
        ("KEYCLOAK_REALM=customers", "List the customers here"),
        ("CACHE_KEY_PREFIX=shopfront", "Rename shopfront in src/shopfront/cart.py"),
        ("PRIVATE_UPLOAD_DIR=storage/uploads", "Empty storage/uploads"),
        ("GOOGLE_APPLICATION_CREDENTIALS=keys/shop.json", "Ignore keys/shop.json"),
        ("SORT_KEY=created_at\nTOKEN_TTL=86400000", "Sort by created_at within 86400000 ms"),
        ("SECRET_KEY=secretkey", "Rotate the secret key"),
        ("SESSION_SECRET=development-secret", "Merge it into develop"),
        ("DB_PASSWORD=mypassword", "password reset must call checkmypasswords"),
        ("DB_PASSWORD=shopfront", "Edit src/shopfront/cart.py"),
        ("DB_NAME=shopfront\nDB_PASSWORD=shopfront", "The shopfront is slow"),
        ("DATABASE_URL=postgres://app:app@db/app", "+DATABASE_URL=postgres://app:app@db/app"),
        ("API_KEY=your-api-key\nA_TOKEN=${B_TOKEN}", "+API_KEY=your-api-key ${B_TOKEN}"),
        ("# The signing key: generate one", "Please generate one"),
    ],
)
def test_text_stays_text(tmp_path, line, text):
    assert of_file(tmp_path, line).mask(text) == text


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SMTP_PASS", "Qw81zzLp0aXv"),
        ("MYSQL_PWD", "hunter-two"),
        ("SLACK_WEBHOOK_URL", "https://hooks.example/T0/B0/a8Xk2LmQ9zPw4Rt7"),
        ("NPM_AUTH", "dXNlcjpwYXNzd29yZDEy"),
        ("ADMIN_PASSWORD", "blue horse battery staple"),
        ("DB_PASSWORD_PROD", "mypassword"),
        ("JWT_SECRET", "k3J{9xQ2'm#Zp7[Lw4"),
        ("JWT_SECRET", "{9xQ2mZp7Lw4"),
        ("AWS_SECRET_ACCESS_KEY", "/Jalr4Utn8EMI/K7MDENG/bPxRfiCY"),
    ],
)
def test_a_file_and_the_environment_have_the_same_secrets(tmp_path, name, value):
    (of_env := Secrets()).learn({name: value})
    for secrets in (of_env, of_file(tmp_path, f"export {name}={value} # live\r\nA=1")):
        assert secrets.mask(f"Tried {value}, twice") == f"Tried [${name}], twice"


def test_the_shells_own_places_are_no_secrets():
    (secrets := Secrets()).learn(dict.fromkeys(["PWD", "OLDPWD", "SSH_AUTH_SOCK"], "/tmp/a8Xk2LmQ9z/agent"))
    assert not secrets.count


def test_only_what_can_be_cut_or_wrapped_is_searched_for_pieces(tmp_path):
    secrets = of_file(tmp_path, f"API_TOKEN={TOKEN}\nSECRET_KEY=secretkey")
    text = f"secret\nkey {TOKEN[:9]}"
    assert secrets.mask_texts(Prepared("", text)).text == text
    assert secrets.mask_texts(CommandResult(False, tail=text)).tail == "[$SECRET_KEY] [$API_TOKEN]"
    assert secrets.mask_texts(Dialog("permission", text)).text == "[$SECRET_KEY] [$API_TOKEN]"


async def test_the_board_is_masked_alike_at_every_start_and_files_are_sought_off_the_loop(repo, monkeypatch):
    repo.epic({"T-1": []}, gates='copy = ["**/.env"]').write(".env", f"API_TOKEN={TOKEN}\n")
    repo.ticket("T-1", body=f"Use {TOKEN} or hunter-two")
    readings, threads, learn = Readings(repo, monkeypatch), [], Secrets.learn_files
    monkeypatch.setattr(Secrets, "learn_files", lambda *a: (threads.append(threading.get_ident()), learn(*a)))

    async def ticket():
        assert TOKEN in (await readings.world()).board.tickets["T-1"].body
        return readings.reloader.masked_world.board.tickets["T-1"]

    first = await ticket()
    assert "Use [$API_TOKEN] or hunter-two" in first.body and await ticket() is first
    readings.restart()
    assert digest_of(await ticket()) == digest_of(first)
    repo.write(".env", "DB_PASSWORD=hunter-two\n")
    repo.ticket("T-2")
    assert "Use [$API_TOKEN] or [$DB_PASSWORD]" in (await ticket()).body
    assert threads and threading.get_ident() not in threads
