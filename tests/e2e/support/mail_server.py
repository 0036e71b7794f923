"""A real SMTP server. Usage: mail_server.py PORT plain|starttls|smtps. Each mail goes to mail/N."""

import signal
import ssl
import sys
from pathlib import Path

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

port, mode = int(sys.argv[1]), sys.argv[2]
folder = Path("mail")
folder.mkdir(exist_ok=True)


class Handler:
    async def handle_DATA(self, _server, _session, envelope):
        refusal = {"busy": "451 try later", "gone": "550 no such user"}.get(envelope.rcpt_tos[0].split("@")[0])
        if not refusal:
            (folder / str(len(list(folder.iterdir())))).write_bytes(envelope.content)
        return refusal or "250 OK"


def authenticate(_server, _session, _envelope, _mechanism, given):
    return AuthResult(success=(given.login, given.password) == (b"etl", b"letmein"), handled=False)


options = {}
if mode != "plain":
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain("cert.pem", "key.pem")
    secure = {"ssl_context": tls, "auth_require_tls": False} if mode == "smtps" else {"tls_context": tls}
    options = {"authenticator": authenticate, "auth_required": True, **secure}
Controller(Handler(), hostname="127.0.0.1", port=port, ready_timeout=60, **options).start()
signal.pause()
