apiVersion: v2
name: redraft
description: "Keeps an expert's rule right: per-tenant online rule revision on Kafka."
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [kafka, online-learning, rules]
