# Readers that Weir did not write, to check its output.
install() {
	[ -x "$TOOLS/bin/python" ] || python3 -m venv "$TOOLS"
	"$TOOLS/bin/pip" install -q --disable-pip-version-check -r "$here/readers.txt"
}

start() { provide PYTHON "$TOOLS/bin/python"; }
