"""An HTTPS proxy that forwards nothing. It answers every request for a token itself, with a new one."""

import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NEW_TOKEN = "dummy-token-after-the-refresh"
_HOSTS = ("platform.claude.com", "console.anthropic.com", "auth.openai.com", "oauth2.googleapis.com")


class TokenServer(ThreadingHTTPServer):
    def __init__(self, folder, access_token):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.access_token, self.authority = access_token, folder / "authority.pem"
        new = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
        names = f"subjectAltName={','.join(f'DNS:{host}' for host in _HOSTS)}"
        signed = ["-CA", "authority.pem", "-CAkey", "authority.key", "-addext", "basicConstraints=CA:FALSE"]
        for name, options in (("authority", []), ("server", [*signed, "-addext", names])):
            files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
            subprocess.run([*new, *files, *options], cwd=folder, check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(folder / "server.pem", folder / "server.key")
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def variables(self):
        trust = dict.fromkeys(("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"), str(self.authority))
        return {"HTTPS_PROXY": f"http://127.0.0.1:{self.server_port}", "NO_PROXY": "127.0.0.1", **trust}

    def handle_error(self, *_):
        """A CLI hangs up on any other host, for which the certificate is wrong."""


class _Handler(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
            _Handler(inner, self.client_address, self.server)

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.path.endswith("/token"):
            return self.send_error(404)
        token = self.server.access_token
        tokens = {"access_token": token, "id_token": token, "refresh_token": NEW_TOKEN, "expires_in": 28_800}
        body = json.dumps(tokens | {"token_type": "Bearer", "scope": "user:inference user:profile"}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body)

    def log_message(self, *_):
        pass
