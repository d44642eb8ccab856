"""Runs Millrace and Apache Kafka through the same workloads; docs/performance.md has the method."""
