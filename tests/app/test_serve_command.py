import importlib.util
import os
import signal
import socket
import subprocess
import sys

import pytest

from epsam_jax import examples
from tests.support import ROOT

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("gradio"), reason="needs the 'web' extra")


def test_the_page_ignores_proxies_and_other_names_and_leaves_nothing_behind(tmp_path):
    import httpx

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    script = (
        "import signal, sys; from epsam_jax.app.main import main\n"
        "signal.signal(signal.SIGHUP, signal.SIG_DFL); sys.exit(main())"  # The tests may be running under `nohup`.
    )
    with socket.socket() as dead_proxy:
        dead_proxy.bind(("127.0.0.1", 0))
        proxy = f"127.0.0.1:{dead_proxy.getsockname()[1]}"
        environment = {name: value for name, value in os.environ.items() if name.lower() != "no_proxy"}
        environment |= {"http_proxy": f"http://{proxy}", "all_proxy": f"socks5://{proxy}", "TMPDIR": str(tmp_path)}
        arguments = [sys.executable, "-c", script, "serve", "--model=fast", f"--port={port}", "--no-browser"]
        server = subprocess.Popen(arguments, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True)
        try:
            assert f"http://127.0.0.1:{port}" in server.stdout.readline()
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client:
                assert not client.get("/config").json().get("run_history")
                hosts = f"localhost:{port}", f"elsewhere.invalid:{port}"
                assert [client.get("/config", headers={"Host": host}).status_code for host in hosts] == [200, 400]
                client.post("/gradio_api/upload", files={"files": ("private.jpg", examples.CONTENT.read_bytes())})
            assert len(list(tmp_path.rglob("private.jpg"))) == 1
            server.send_signal(signal.SIGHUP)
            assert server.wait(60) == 0
        finally:
            server.kill()
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
