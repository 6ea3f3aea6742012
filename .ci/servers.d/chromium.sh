# A browser for the dashboard's tests.
install() { apt_install chromium fonts-dejavu-core fonts-liberation; }

start() { provide CHROMIUM "$(command -v chromium)"; }
