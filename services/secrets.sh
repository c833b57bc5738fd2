#!/bin/sh
# Makes the stack's random secrets in KINEMAP_SECRETS_DIR. Those that exist are kept.
set -eu
cd "$KINEMAP_SECRETS_DIR"

# PostgreSQL and SeaweedFS read them as other users. Only the containers that mount the volume can see it.
umask 022

for name in kinemap_token kinemap_database_password kinemap_s3_access_key kinemap_s3_secret_key; do
    if [ ! -s "$name" ]; then
        od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"$name"
    fi
done

# The only certificate that SeaweedFS's S3 gRPC port accepts. Nothing in the stack calls that port.
if [ ! -s seaweedfs.crt ]; then
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 36500 -subj /CN=objects \
        -keyout seaweedfs.key -out seaweedfs.crt
fi
chmod 644 seaweedfs.key # openssl keeps it to its owner

# The only certificate that Dask's scheduler, workers and clients accept of each other, with its key.
if [ ! -s cluster.pem ]; then
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 36500 -subj /CN=cluster \
        -keyout cluster.pem -out cluster.pem
fi

cat >seaweedfs.json <<JSON
{
  "identities": [
    {
      "name": "kinemap",
      "credentials": [{"accessKey": "$(cat kinemap_s3_access_key)", "secretKey": "$(cat kinemap_s3_secret_key)"}],
      "actions": ["Admin"]
    }
  ]
}
JSON
