# full
# A Hive Metastore on Derby. HIVE is its address.
. "$here/servers.d/maven.bash"
. "$here/servers.d/hadoop.bash"
port=29083

install() {
	maven_install org.apache.hive:hive-standalone-metastore-server:4.0.0 \
		org.apache.hadoop:hadoop-{mapreduce-client-core,client-runtime,hdfs}:3.3.6 org.apache.derby:derbytools:10.14.2.0
	[ -f "$TOOLS/schema.sql" ] && return
	mvn -q -B dependency:copy -Dartifact=org.apache.hive:hive-standalone-metastore-server:4.0.0:tar.gz:bin -DoutputDirectory="$TOOLS"
	tar xzOf "$TOOLS"/hive-*.tar.gz --wildcards '*/hive-schema-4.0.0.derby.sql' >"$TOOLS/schema.sql"
}

start() {
	cd "$RUN"
	mkdir conf
	site metastore-site.xml metastore.thrift.bind.host=127.0.0.1 metastore.warehouse.dir="file://$RUN/warehouse" \
		javax.jdo.option.ConnectionURL=jdbc:derby:db metastore.schema.verification=false metastore.try.direct.sql=false \
		metastore.expression.proxy=org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy \
		metastore.task.threads.always=org.apache.hadoop.hive.metastore.events.EventCleanerTask \
		metastore.housekeeping.threads.on=false metastore.metadata.transformer.class=' '
	java -Dderby.system.durability=test '-Dij.database=jdbc:derby:db;create=true' -cp "$TOOLS/lib/*" org.apache.derby.tools.ij "$TOOLS/schema.sql" >schema.log
	spawn java -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp "conf:$TOOLS/lib/*" org.apache.hadoop.hive.metastore.HiveMetaStore -p $port
	await listening $port
	provide HIVE thrift://127.0.0.1:$port
}
