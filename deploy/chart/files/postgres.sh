# A single Postgres server for a trial, with the database keelwatch and the roles owner and keelwatch.
set -eu
data=/var/lib/postgresql/data/cluster
if [ ! -d $data ]; then # made aside, so that a crash leaves no half of it
  rm -rf $data.new
  initdb -D $data.new -U owner -A scram-sha-256 --pwfile /run/keelwatch/owner/password -E UTF8 --locale C
  echo 'host keelwatch all all scram-sha-256' >>$data.new/pg_hba.conf
  postgres --single -D $data.new -c exit_on_error=on postgres <<END
CREATE ROLE keelwatch LOGIN PASSWORD '$(sed "s/'/''/g" /run/keelwatch/postgres/password)'
CREATE DATABASE keelwatch
END
  mv $data.new $data
fi
chmod 700 $data # Kubernetes may have opened it to the group, which Postgres refuses
exec postgres -D $data -h '*' -k /tmp
