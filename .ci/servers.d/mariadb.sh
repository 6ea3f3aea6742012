# MariaDB. MYSQL is the URL of a user with every privilege.
port=23306

install() { apt_install mariadb-server; }

start() {
	local options=(--no-defaults --datadir="$RUN/data")
	if [ "$(id -u)" = 0 ]; then
		chown mysql "$RUN"
		options+=(--user=mysql)
	fi
	mariadb-install-db "${options[@]}" --skip-test-db >>"$RUN/log"
	cat >"$RUN/init.sql" <<-'SQL'
		CREATE DATABASE weir;
		CREATE USER weir@'127.0.0.1' IDENTIFIED BY 'weir-test-password';
		GRANT ALL ON *.* TO weir@'127.0.0.1' WITH GRANT OPTION;
	SQL
	spawn /usr/sbin/mariadbd "${options[@]}" --bind-address=127.0.0.1 --port=$port --skip-name-resolve \
		--socket="$RUN/socket" --init-file="$RUN/init.sql" --character-set-server=utf8mb4 \
		--innodb-flush-log-at-trx-commit=0 --max-connections=200
	await mariadb --no-defaults -h 127.0.0.1 -P $port -u weir -pweir-test-password -e 'SELECT 1' weir
	provide MYSQL "mysql://weir:weir-test-password@127.0.0.1:$port/weir"
}
