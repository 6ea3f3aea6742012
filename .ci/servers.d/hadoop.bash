# site FILE NAME=VALUE...: writes one of Hadoop's configuration files.
site() {
	local file=$1 setting
	shift
	{
		echo '<configuration>'
		for setting; do
			echo "<property><name>${setting%%=*}</name><value>${setting#*=}</value></property>"
		done
		echo '</configuration>'
	} >"$RUN/conf/$file"
}
