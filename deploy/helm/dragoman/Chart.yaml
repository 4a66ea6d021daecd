apiVersion: v2
name: dragoman
description: A fast self-hosted translation server
version: 0.1.0
appVersion: 0.1.0
