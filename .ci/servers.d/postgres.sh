# PostgreSQL, with logical replication. POSTGRES is a superuser's URL.
port=25432

install() { apt_install postgresql; }

# PostgreSQL refuses to run as root.
as_owner=()
[ "$(id -u)" != 0 ] || as_owner=(setpriv --reuid postgres --regid postgres --clear-groups)
bin() { printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1; }

start() {
	cd "$RUN"
	echo weir-test-password >password
	[ "$(id -u)" != 0 ] || chown postgres . password
	"${as_owner[@]}" "$(bin)/initdb" -D data -U weir --pwfile password -A scram-sha-256 \
		-E UTF8 --locale C.UTF-8 --no-sync >>log
	spawn "${as_owner[@]}" "$(bin)/postgres" -D data -h 127.0.0.1 -p $port -k '' \
		-c wal_level=logical -c max_replication_slots=64 -c max_wal_senders=64 \
		-c max_connections=200 -c fsync=off
	local url=postgres://weir:weir-test-password@127.0.0.1:$port
	await "$(bin)/psql" "$url/postgres" -c 'CREATE DATABASE weir'
	provide POSTGRES "$url/weir?sslmode=disable"
}

# A fast shutdown, which does not wait for clients.
stop() { kill -INT "$(head -n 1 "$RUN/data/postmaster.pid")"; }
