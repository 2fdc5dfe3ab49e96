"""Logins as each CLI stores them. Every key and token here is made up."""

import base64
import json
from datetime import UTC, datetime

KEY, TOKEN, ADDRESS = "sk-dummy-0123456789-vwxyz", "dummy-token-9876543210", "nobody@example.org"
FAR_OFF = 4_102_444_800
QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "PI_OFFLINE": "1",
    **{f"OPENCODE_DISABLE_{it}": "1" for it in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD")},
}


def web_token(expiry=FAR_OFF):
    claims = {
        "email": ADDRESS,
        "exp": expiry,
        "https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "dummy"},
    }
    parts = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "none"}, claims))
    return ".".join([*(part.decode().rstrip("=") for part in parts), "unsigned"])


GOOGLE = {".gemini/settings.json": {"security": {"auth": {"selectedType": "oauth-personal"}}}}


def subscription(name, expiry=FAR_OFF):
    """The files of a CLI's login, by their paths in the home folder."""
    oauth = {"type": "oauth", "access": TOKEN, "refresh": TOKEN, "expires": expiry * 1000}
    claude = {"accessToken": TOKEN, "refreshToken": TOKEN, "expiresAt": expiry * 1000}
    claude |= {"scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}
    codex = {"id_token": web_token(expiry), "access_token": web_token(expiry), "refresh_token": TOKEN}
    if expiry != FAR_OFF:  # Codex needs it for a refresh, but with it asks its server about any login.
        codex["account_id"] = "dummy"
    google = {"access_token": TOKEN, "refresh_token": TOKEN, "expiry_date": expiry * 1000}
    return {
        "claude": {
            ".claude.json": {"oauthAccount": {"emailAddress": ADDRESS}},
            ".claude/.credentials.json": {"claudeAiOauth": claude},
        },
        "codex": {
            ".codex/auth.json": {
                "tokens": codex,
                "last_refresh": datetime.fromtimestamp(expiry, UTC).isoformat(),
            }
        },
        "pi": {".pi/agent/auth.json": {"anthropic": oauth}},
        "opencode": {".local/share/opencode/auth.json": {"openai": oauth}},
        "gemini": GOOGLE | {".gemini/oauth_creds.json": google},
    }[name]


def store(home, files):
    for path, content in files.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(json.dumps(content))
