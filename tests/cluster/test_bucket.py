"""The S3 client, against a server that is made to be slow."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from time import sleep

from cluster.services import AWS, LOOPBACK

from footfall.store.address import Address


def test_an_upload_outlasts_a_server_that_pauses_in_the_middle(tmp_path, monkeypatch):
    from footfall.store.cluster.bucket import Bucket

    received, size = [], 32 << 20

    class Slow(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_PUT(self):
            sleep(4)
            received.append(len(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Slow) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        for name, value in (AWS | LOOPBACK | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}"}).items():
            monkeypatch.setenv(name, value)
        try:
            Bucket(Address(tmp_path, segments_url="s3://bucket")).write("pack", [bytes(size)])
        finally:
            server.shutdown()
    assert received == [size]
