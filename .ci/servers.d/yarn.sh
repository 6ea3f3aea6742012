# full
# YARN on the cluster of hdfs.sh, which must be running: a resource manager and one node.
# YARN_HADOOP is the command that runs Hadoop's classes against it, with commas between
# its words, and YARN_STREAMING the jar of Hadoop Streaming.
. "$here/servers.d/maven.bash"
. "$here/servers.d/hadoop.bash"
version=3.4.2
port=28032

install() {
	maven_install org.apache.hadoop:hadoop-{minicluster,streaming}:$version com.fasterxml.jackson.core:jackson-core:2.12.7
	# The shuffle service and application masters have no setting for their address.
	cc -shared -fPIC -o "$TOOLS/loopback.so" "$here/servers.d/loopback.c"
}

start() {
	cd "$RUN"
	mkdir conf
	local classpath="$RUN/conf:$TOOLS/lib/*" quick="-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Djava.net.preferIPv4Stack=true --add-opens=java.base/java.lang=ALL-UNNAMED"
	local java_home
	java_home=$(dirname "$(dirname "$(readlink -f "$(command -v java)")")")
	cp "$home/run/hdfs/conf/hdfs-site.xml" conf/
	site core-site.xml fs.defaultFS=hdfs://127.0.0.1:28020 hadoop.tmp.dir="$RUN/data"
	site yarn-site.xml yarn.resourcemanager.hostname=127.0.0.1 yarn.resourcemanager.address=127.0.0.1:$port \
		yarn.resourcemanager.{scheduler.address=127.0.0.1:28030,resource-tracker.address=127.0.0.1:28031} \
		yarn.resourcemanager.{admin.address=127.0.0.1:28033,webapp.address=127.0.0.1:28088} \
		yarn.resourcemanager.scheduler.class=org.apache.hadoop.yarn.server.resourcemanager.scheduler.fifo.FifoScheduler \
		yarn.nodemanager.{hostname=127.0.0.1,localizer.address=127.0.0.1:28040,webapp.address=127.0.0.1:28042,log-dirs="$RUN/logs"} \
		yarn.nodemanager.{resource.memory-mb=4096,vmem-check-enabled=false,disk-health-checker.enable=false} \
		yarn.nodemanager.aux-services{=mapreduce_shuffle,.mapreduce_shuffle.class=org.apache.hadoop.mapred.ShuffleHandler} \
		yarn.resourcemanager.nodemanagers.heartbeat-interval-ms=200
	site mapred-site.xml mapreduce.framework.name=yarn mapreduce.shuffle.port=28562 mapreduce.application.classpath="$classpath" \
		{yarn.app.mapreduce.am,mapreduce.map}.env="JAVA_HOME=$java_home,LD_PRELOAD=$TOOLS/loopback.so" yarn.app.mapreduce.am.resource.mb=1024 \
		{yarn.app.mapreduce.am.command-opts,mapreduce.map.java.opts}="-Xmx400m $quick" \
		mapreduce.client.{completion,progressmonitor}.pollinterval=300 yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms=200
	cat >conf/log4j.properties <<-END
		log4j.rootLogger=INFO,console
		log4j.appender.console=org.apache.log4j.ConsoleAppender
		log4j.appender.console.target=System.err
		log4j.appender.console.layout=org.apache.log4j.SimpleLayout
	END
	# shellcheck disable=SC2206 # several options
	local java=(java -Xmx512m $quick -cp "$classpath")
	spawn "${java[@]}" org.apache.hadoop.yarn.server.resourcemanager.ResourceManager
	spawn env JAVA_HOME="$java_home" LD_PRELOAD="$TOOLS/loopback.so" "${java[@]}" org.apache.hadoop.yarn.server.nodemanager.NodeManager
	await grep -q 'Registered with ResourceManager' log
	provide YARN_HADOOP "$(IFS=,; echo "${java[*]}")"
	provide YARN_STREAMING "$TOOLS/lib/hadoop-streaming-$version.jar"
}
