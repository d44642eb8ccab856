"""Starts and stops the servers that the system tests and the benchmark run against.

Every server listens on a free loopback port, keeps its files and its log under a directory that
the caller gives it, and is a context manager: entering starts it and waits until it is ready.
"""

from .kafka import KAFKA_OWN_FLAGS, Kafka, java_program, kafka_jars, kafka_tool
from .millrace import BUILD, CLI, ROOT, Broker, Cluster, Controller
from .process import Fleet, Server, free_port, run, wait_for
from .zookeeper import Ensemble, ZooKeeper

__all__ = [
    "BUILD",
    "CLI",
    "KAFKA_OWN_FLAGS",
    "ROOT",
    "Broker",
    "Cluster",
    "Controller",
    "Ensemble",
    "Fleet",
    "Kafka",
    "Server",
    "ZooKeeper",
    "free_port",
    "java_program",
    "kafka_jars",
    "kafka_tool",
    "run",
    "wait_for",
]
