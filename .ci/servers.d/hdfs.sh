# full
# A Hadoop mini cluster: one namenode and one datanode. HDFS is its URL, which anyone may
# write under. HADOOP_CLASSPATH runs Hadoop's own clients against it.
version=3.4.2
port=28020

install() {
	[ "$(cat "$TOOLS/.installed" 2>/dev/null)" = $version ] && return
	rm -rf "$TOOLS/lib"
	cat >"$TOOLS/pom.xml" <<-END
		<project>
		  <modelVersion>4.0.0</modelVersion>
		  <groupId>weir</groupId><artifactId>hadoop</artifactId><version>1</version>
		  <dependencies>
		    <dependency>
		      <groupId>org.apache.hadoop</groupId><artifactId>hadoop-minicluster</artifactId><version>$version</version>
		    </dependency>
		    <!-- Maven would otherwise pick one that is too old for Hadoop's jackson-databind. -->
		    <dependency>
		      <groupId>com.fasterxml.jackson.core</groupId><artifactId>jackson-core</artifactId><version>2.12.7</version>
		    </dependency>
		  </dependencies>
		</project>
	END
	mvn -q -B -f "$TOOLS/pom.xml" dependency:copy-dependencies -DoutputDirectory="$TOOLS/lib"
	echo $version >"$TOOLS/.installed"
}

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
