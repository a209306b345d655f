"""Lets bd use MySQL in place of Dolt, which no package registry has, by answering its calls on versions."""

import asyncio
import re
import sys
from contextlib import suppress

QUERIES = (b"\x03", b"\x16")  # The first byte of a query, and of a statement to prepare.


def for_mysql(query):
    if re.match(rb"\s*(CALL DOLT_|(REPLACE|INSERT)( IGNORE)? INTO dolt_)", query, re.I):
        parameters = query.count(b"?") if query.count(b"'") < 5 else 0
        return b"DO 0" + b",?" * parameters
    if table := re.search(rb"FROM dolt_(status|remotes)", query, re.I):
        columns = b"1" if table[1].lower() == b"status" else b"1, 2"
        return b"SELECT 0" if b"COUNT(" in query else b"SELECT %s FROM DUAL WHERE 0" % columns
    query = re.sub(rb"(?i)(DOLT_)?HASHOF\('HEAD'\)", b"MD5(NOW(6))", query)
    query = re.sub(rb"(TEXT(?: NOT NULL)?) DEFAULT ''", rb"\1 DEFAULT ('')", query)
    return query.replace(b"active_branch()", b"'main'").replace(b"INDEX IF NOT EXISTS", b"INDEX")


async def relay(reader, writer, *, from_client):
    with suppress(EOFError, OSError):
        while True:
            head = await reader.readexactly(4)
            body = await reader.readexactly(int.from_bytes(head[:3], "little"))
            if from_client and head[3] == 0 and body[:1] in QUERIES:
                body = body[:1] + for_mysql(body[1:])
            writer.write(len(body).to_bytes(3, "little") + head[3:] + body)
            await writer.drain()
    writer.close()


async def main(mysql_socket):
    async def serve(reader, writer):
        replies, queries = await asyncio.open_unix_connection(mysql_socket)
        await asyncio.gather(
            relay(reader, queries, from_client=True), relay(replies, writer, from_client=False)
        )

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
