import pytest

from .box import Box, need_sandbox


@pytest.fixture
async def box(scratch):
    need_sandbox()
    yield (box := Box(scratch))
    await box.local.end_orphans()
