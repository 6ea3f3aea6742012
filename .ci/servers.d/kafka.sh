# Apache Kafka: one node that is broker and KRaft controller. KAFKA is its plain address.
# KAFKA_SASL takes the user weir with the password weir-test-password, by PLAIN and SCRAM.
# KAFKA_CLASSPATH and KAFKA_CONFIG are for tests that start a broker of their own.
. "$here/servers.d/maven.bash"
version=4.1.0
port=29092

install() { maven_install org.apache.kafka:kafka_2.13:$version org.slf4j:slf4j-simple:1.7.36; }

start() {
	cd "$RUN"
	cat >server.properties <<-END
		process.roles=broker,controller
		node.id=1
		log.dirs=$RUN/data
		listeners=PLAINTEXT://127.0.0.1:$port,SASL://127.0.0.1:$((port + 1)),CONTROLLER://127.0.0.1:$((port + 2))
		listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
		controller.listener.names=CONTROLLER
		controller.quorum.voters=1@127.0.0.1:$((port + 2))
		sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
		listener.name.sasl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_weir="weir-test-password";
		listener.name.sasl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
		listener.name.sasl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
		auto.create.topics.enable=false
		offsets.topic.replication.factor=1
		offsets.topic.num.partitions=1
		transaction.state.log.replication.factor=1
		transaction.state.log.min.isr=1
		transaction.state.log.num.partitions=1
		share.coordinator.state.topic.replication.factor=1
		log.cleaner.dedupe.buffer.size=8388608
		log.cleaner.backoff.ms=200
		log.index.size.max.bytes=262144
	END
	local java=(java -Xmx384m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp "$TOOLS/lib/*")
	"${java[@]}" kafka.tools.StorageTool format -t weir-test-cluster-0001 -c server.properties \
		--add-scram 'SCRAM-SHA-256=[name=weir,password=weir-test-password]' \
		--add-scram 'SCRAM-SHA-512=[name=weir,password=weir-test-password]' >>log 2>&1
	spawn "${java[@]}" kafka.Kafka server.properties
	await listening $port
	provide KAFKA 127.0.0.1:$port
	provide KAFKA_SASL 127.0.0.1:$((port + 1))
	provide KAFKA_CLASSPATH "$TOOLS/lib/*"
	provide KAFKA_CONFIG "$RUN/server.properties"
}
