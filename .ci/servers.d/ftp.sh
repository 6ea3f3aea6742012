# vsftpd, read-only and anonymous. FTP is host:port for plain FTP and explicit TLS,
# FTP_IMPLICIT for implicit TLS. Logins start in the folder FTP_DIR, which tests may
# fill. FTP_CA is the certificate.
port=22021
implicit=22990

install() { apt_install vsftpd openssl; }

# serve PORT IMPLICIT
serve() {
	cat >"$1.conf" <<-END
		listen=YES
		listen_address=127.0.0.1
		listen_port=$1
		run_as_launching_user=$([ "$(id -u)" = 0 ] && echo NO || echo YES)
		secure_chroot_dir=$RUN/empty
		seccomp_sandbox=NO
		anonymous_enable=YES
		anon_root=$RUN/files
		ssl_enable=YES
		implicit_ssl=$2
		allow_anon_ssl=YES
		rsa_cert_file=$RUN/cert.pem
		rsa_private_key_file=$RUN/key.pem
	END
	spawn /usr/sbin/vsftpd "$RUN/$1.conf"
	await listening "$1"
}

start() {
	cd "$RUN"
	mkdir files empty
	openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=weir-test \
		-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem 2>>log
	serve $port NO
	serve $implicit YES
	provide FTP 127.0.0.1:$port
	provide FTP_IMPLICIT 127.0.0.1:$implicit
	provide FTP_DIR "$RUN/files"
	provide FTP_CA "$RUN/cert.pem"
}
