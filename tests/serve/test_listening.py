import socket

import pytest

from infold import settings
from infold.errors import SettingError
from infold.serve.dashboard.alone import serving
from infold.serve.proxy import running


@pytest.mark.parametrize("server", ["proxy", "dashboard"])
async def test_a_busy_port_is_named_on_every_system(provider, monkeypatch, server):
    monkeypatch.setattr("os.strerror", lambda number: "Unknown error")  # As Windows answers for a socket's errors.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        chosen = settings.load(port=port, upstream=provider.url)
        with pytest.raises(SettingError) as raised:
            async with running(chosen) if server == "proxy" else serving(chosen, port):
                pass
    assert str(raised.value) == f"--port: cannot listen on 127.0.0.1:{port}: it is already in use"
