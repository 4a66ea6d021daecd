apiVersion: v2
name: dragoman
description: A fast self-hosted translation server
version: 0.2.0
appVersion: 0.2.0
