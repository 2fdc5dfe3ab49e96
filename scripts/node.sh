# Source this, from the repository's root, to install the npm packages that tests drive.
NODE_VERSION=22.22.3

fail() { echo "$1" >&2; exit 1; }

node_is_at_least() {
    node -e 'process.exit(+(process.versions.node.localeCompare(process.argv[1], "en", {numeric: true}) < 0))' \
        "$1" 2>/dev/null
}

# Put Node $1 or later on PATH, installing one under the folder $2 if need be.
ensure_node() {
    node_is_at_least "$1" || PATH=$2/node/bin:$PATH
    node_is_at_least "$1" && return
    command -v micromamba >/dev/null || fail "Install Node $1 or later, or micromamba, then try again."
    micromamba create -qy -p "$2/node" --override-channels -c conda-forge "nodejs=$NODE_VERSION"
    hash -r  # The shell remembers the older Node.
}

# Install what the lock file in the folder $1 pins into the folder $2.
install_pinned() {
    cmp -s "$1/package-lock.json" "$2/installed.json" && return
    mkdir -p "$2"
    cp "$1/package.json" "$1/package-lock.json" "$2"
    npm ci --prefix "$2" --no-audit --no-fund
    cp "$1/package-lock.json" "$2/installed.json"
}
