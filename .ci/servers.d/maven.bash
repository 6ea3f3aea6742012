# maven_install GROUP:ARTIFACT:VERSION...: Maven Central's jars and what they need, into $TOOLS/lib.
maven_install() {
	[ "$(cat "$TOOLS/.installed" 2>/dev/null)" = "$*" ] && return
	rm -rf "$TOOLS/lib"
	local jar group artifact release
	{
		echo '<project><modelVersion>4.0.0</modelVersion>'
		echo "<groupId>weir</groupId><artifactId>$name</artifactId><version>1</version><dependencies>"
		for jar; do
			IFS=: read -r group artifact release <<<"$jar"
			echo "<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId><version>$release</version></dependency>"
		done
		echo '</dependencies></project>'
	} >"$TOOLS/pom.xml"
	mvn -q -B -f "$TOOLS/pom.xml" dependency:copy-dependencies -DoutputDirectory="$TOOLS/lib"
	echo "$*" >"$TOOLS/.installed"
}
