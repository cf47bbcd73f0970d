"""The page's web server, on loopback."""

import sys

from flask import Flask
from waitress.buffers import OverflowableBuffer
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import TcpWSGIServer

from stellar_dask.cli.page.app import MOST_REQUEST_BYTES
from stellar_dask.runner.cluster.settings import LOOPBACK


# A browser shows our answer only once it has sent the whole file. So a file of any
# size is received, and what lies past the limit is dropped instead of filling the disk.
class _CappedBuffer(OverflowableBuffer):
    def append(self, s: bytes) -> None:
        if len(self) <= MOST_REQUEST_BYTES:
            super().append(s)


class _Parser(HTTPRequestParser):
    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        if self.body_rcv is not None:
            self.body_rcv.buf = _CappedBuffer(self.adj.inbuf_overflow)


class _Channel(HTTPChannel):
    parser_class = _Parser


class PageServer(TcpWSGIServer):
    channel_class = _Channel

    def __init__(self, app: Flask, port: int) -> None:
        super().__init__(
            app,
            host=LOOPBACK,
            port=port,
            max_request_body_size=sys.maxsize,
            recv_bytes=1 << 20,
        )

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.getsockname()[1]}/"
