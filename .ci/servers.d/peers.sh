# full
# What the benchmark compares Weir with. PEERS is their Python.
install() {
	[ -x "$TOOLS/bin/python" ] || python3 -m venv "$TOOLS"
	"$TOOLS/bin/pip" install -q --disable-pip-version-check -r "$here/readers.txt" -r "$here/peers.txt"
}

start() { provide PEERS "$TOOLS/bin/python"; }
