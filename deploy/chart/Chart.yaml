apiVersion: v2
name: keelwatch
description: A Keelwatch shore centre, or the pipeline of one or more sites.
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
