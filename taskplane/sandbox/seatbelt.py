"""The macOS back end, which writes the policy as a profile for `sandbox-exec`. It has never run on a Mac."""

from taskplane.sandbox.policy import Access, Policy

# Of the rules that match, the last one holds. Apple Events and `open` start programs outside the sandbox.
_BASE = """(version 1)
(allow default)
(deny appleevent-send lsopen)
(deny network-outbound (remote unix-socket))
(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))"""
_DEVICES = '(allow file-write* (subpath "/dev"))'
_OWN_SIGNALS = "(deny signal)\n(allow signal (target same-sandbox))"
_CLOSED = "(deny file-read-data file-write* {0})\n(deny network-outbound (remote unix-socket {0}))"
_RULES: dict[Access, str] = {
    "hidden": _CLOSED,
    "private": _CLOSED,
    "read": "(allow file-read-data {0})\n(deny file-write* {0})",
    "write": "(allow file-read-data file-write* {0})\n(allow network-outbound (remote unix-socket {0}))",
}


def launcher(policy: Policy) -> list[str]:
    profile, parameters = [_BASE], []
    for number, (path, access) in enumerate(policy.rules.items()):
        parameters.append(f"-DPATH{number}={path}")  # As a parameter, a path needs no quoting.
        profile.append(_RULES[access].format(f'(subpath (param "PATH{number}"))'))
    profile.append(_DEVICES)
    if not policy.keeps_processes:
        profile.append(_OWN_SIGNALS)
    return ["/usr/bin/sandbox-exec", "-p", "\n".join(profile), *parameters, "--"]
