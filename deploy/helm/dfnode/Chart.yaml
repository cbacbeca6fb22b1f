apiVersion: v2
name: dfnode
description: A Raft-replicated meeting point for distributed jobs
type: application
version: 0.1.0
kubeVersion: ">=1.27.0-0"
