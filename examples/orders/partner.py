"""A stand-in for the partner's API. Usage: partner.py PORT, with its token in API_TOKEN."""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

REGIONS = {"SE": "north", "GB": "north", "DE": "central", "ES": "south", "IT": "south"}


class Regions(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        is_known = self.headers["authorization"] == f"Bearer {os.environ['API_TOKEN']}"
        self.send_response(200 if is_known else 401)
        self.end_headers()
        self.wfile.write(json.dumps(REGIONS if is_known else "unknown token").encode())


HTTPServer(("127.0.0.1", int(sys.argv[1])), Regions).serve_forever()
