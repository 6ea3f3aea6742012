# full
# A Hadoop mini cluster: one namenode and one datanode. HDFS is its URL, which anyone may
# write under. HADOOP_CLASSPATH runs Hadoop's own clients against it.
. "$here/servers.d/maven.bash"
. "$here/servers.d/hadoop.bash"
version=3.4.2
port=28020

# Maven would otherwise pick a jackson-core that is too old for Hadoop's jackson-databind.
install() { maven_install org.apache.hadoop:hadoop-minicluster:$version com.fasterxml.jackson.core:jackson-core:2.12.7; }

start() {
	cd "$RUN"
	mkdir conf
	site core-site.xml fs.defaultFS=hdfs://127.0.0.1:$port hadoop.tmp.dir="$RUN/data"
	site hdfs-site.xml dfs.replication=1 dfs.blocksize=4m dfs.permissions.enabled=false \
		dfs.namenode.http-address=127.0.0.1:0 dfs.datanode.hostname=127.0.0.1 \
		dfs.datanode.address=127.0.0.1:0 dfs.datanode.ipc.address=127.0.0.1:0 \
		dfs.datanode.http.address=127.0.0.1:0
	local classpath="$RUN/conf:$TOOLS/lib/*"
	local java=(java -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp "$classpath")
	"${java[@]}" org.apache.hadoop.hdfs.server.namenode.NameNode -format -nonInteractive >>log 2>&1
	spawn "${java[@]}" org.apache.hadoop.hdfs.server.namenode.NameNode
	spawn "${java[@]}" org.apache.hadoop.hdfs.server.datanode.DataNode
	await listening $port
	await "${java[@]}" org.apache.hadoop.fs.FsShell -put -f conf/core-site.xml /ready
	provide HDFS hdfs://127.0.0.1:$port
	provide HADOOP_CLASSPATH "$classpath"
}
