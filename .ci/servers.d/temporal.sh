# Temporal's development server, without its UI and its version check. TEMPORAL is its
# address, and TEMPORAL_CLI the program, for tests that restart a server of their own.
port=27233

install() { conda_install temporalio-cli=1.7.0; }

start() {
	spawn env TEMPORAL_VERSION_CHECK_DISABLED=1 "$TOOLS/bin/temporal" server start-dev --headless --ip 127.0.0.1 --port $port \
		--dynamic-config-value frontend.enableServerVersionCheck=false
	await "$TOOLS/bin/temporal" operator namespace describe -n default --address 127.0.0.1:$port
	provide TEMPORAL 127.0.0.1:$port
	provide TEMPORAL_CLI "$TOOLS/bin/temporal"
}
