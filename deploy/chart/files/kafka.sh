# A single Kafka node with one SCRAM user, for a trial. The argument is the name by which clients reach it.
# The image's own entry point cannot make that user, and writes outside its volume.
set -eu
cat >/tmp/kafka.properties <<END
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:9093
controller.listener.names=CONTROLLER
inter.broker.listener.name=SELF
listeners=CLIENT://:9092,CONTROLLER://127.0.0.1:9093,SELF://127.0.0.1:9094
advertised.listeners=CLIENT://$1:9092,SELF://127.0.0.1:9094
listener.security.protocol.map=CLIENT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT,SELF:PLAINTEXT
sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.client.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
log.dirs=/var/lib/kafka/data/log
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
group.initial.rebalance.delay.ms=0
END
set -- java -Xmx768m -XX:+ExitOnOutOfMemoryError -Dlog4j2.level=warn -cp '/opt/kafka/libs/*'
"$@" kafka.tools.StorageTool format --ignore-formatted --cluster-id a2VlbHdhdGNoLXRyaWFsIQ -c /tmp/kafka.properties \
  --add-scram "SCRAM-SHA-512=[name=keelwatch,password=$(cat /run/keelwatch/kafka/password)]"
exec "$@" kafka.Kafka /tmp/kafka.properties
