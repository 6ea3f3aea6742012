# SeaweedFS, as S3 with conditional writes. S3 is its endpoint, and holds the bucket
# "weir"; S3_KEY and S3_SECRET are its credentials. ICEBERG_REST is its catalog.
port=28333

install() { conda_install seaweedfs=4.18; }

start() {
	cd "$RUN"
	local key=weir secret=weir-test-secret
	cat >s3.json <<-END
		{"identities": [{"name": "weir", "actions": ["Admin", "Read", "Write", "List"],
		  "credentials": [{"accessKey": "$key", "secretKey": "$secret"}]}]}
	END
	# Each part also listens for gRPC, 10,000 above its port.
	spawn "$TOOLS/bin/weed" server -dir . -ip 127.0.0.1 -ip.bind 127.0.0.1 -master.telemetry=false \
		-master.port 19333 -volume.port 18380 -filer.port 18888 \
		-master.volumeSizeLimitMB 1024 -volume.max 100 -volume.minFreeSpace 0 -volume.preStopSeconds 0 \
		-s3 -s3.port $port -s3.port.grpc 28334 -s3.port.iceberg 28181 -s3.config s3.json
	local s3=(curl -fsS --noproxy '*' --aws-sigv4 aws:amz:us-east-1:s3 -u "$key:$secret"
		-H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' -X PUT)
	await "${s3[@]}" "http://127.0.0.1:$port/weir"
	await "${s3[@]}" "http://127.0.0.1:$port/weir/ready" -H 'Content-Type: text/plain' -d ready
	echo 's3tables.bucket -create -name warehouse -account 000000000000' | "$TOOLS/bin/weed" shell -master 127.0.0.1:19333 >>log 2>&1
	provide ICEBERG_REST http://127.0.0.1:28181
	provide S3 "http://127.0.0.1:$port"
	provide S3_KEY $key
	provide S3_SECRET $secret
}
