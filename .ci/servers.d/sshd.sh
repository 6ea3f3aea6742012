# OpenSSH, serving SFTP alone. SFTP is the URL of a local folder that tests may fill;
# SFTP_KEY and SFTP_KNOWN_HOSTS are the files that a client needs.
port=22022

install() { apt_install openssh-server; }

start() {
	cd "$RUN"
	mkdir files
	[ "$(id -u)" != 0 ] || mkdir -p /run/sshd
	ssh-keygen -q -N '' -t ed25519 -f client
	# The client knows one of two host keys, as after a first visit with ssh.
	ssh-keygen -q -N '' -t ed25519 -f host_ed25519
	ssh-keygen -q -N '' -t ecdsa -f host_ecdsa
	echo "[127.0.0.1]:$port $(cat host_ed25519.pub)" >known_hosts
	cat >sshd_config <<-END
		ListenAddress 127.0.0.1:$port
		HostKey $RUN/host_ecdsa
		HostKey $RUN/host_ed25519
		AuthorizedKeysFile $RUN/client.pub
		AuthenticationMethods publickey
		PidFile none
		StrictModes no
		UsePAM yes
		DisableForwarding yes
		Subsystem sftp internal-sftp
		ForceCommand internal-sftp -R
	END
	spawn /usr/sbin/sshd -D -e -f "$RUN/sshd_config"
	await listening $port
	provide SFTP "sftp://$(id -un)@127.0.0.1:$port$RUN/files"
	provide SFTP_KEY "$RUN/client"
	provide SFTP_KNOWN_HOSTS "$RUN/known_hosts"
}
