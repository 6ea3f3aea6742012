# full
# Kafka Connect with Iceberg's sink, a peer in the benchmark, which starts it. CONNECT is its class path.
. "$here/servers.d/maven.bash"

install() {
	maven_install org.apache.kafka:connect-runtime:4.1.0 org.apache.iceberg:iceberg-{kafka-connect,parquet,orc}:1.10.1 \
		org.apache.hadoop:hadoop-client-{api,runtime}:3.4.2 org.slf4j:slf4j-simple:1.7.36
}

start() { provide CONNECT "$TOOLS/lib/*"; }
