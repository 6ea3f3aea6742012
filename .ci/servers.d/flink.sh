# full
# Flink with Iceberg's runtime, to run inside a test's own JVM. FLINK_CLASSPATH has its jars.
. "$here/servers.d/maven.bash"

install() {
	maven_install org.apache.flink:flink-{clients,connector-files,table-api-java-bridge,table-planner-loader,table-runtime,metrics-dropwizard}:1.20.1 \
		org.apache.iceberg:iceberg-flink-runtime-1.20:1.10.1 org.apache.hadoop:hadoop-client-{api,runtime}:3.3.6 \
		org.postgresql:postgresql:42.7.4
}

start() { provide FLINK_CLASSPATH "$TOOLS/lib/*"; }
