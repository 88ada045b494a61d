# Each key is a flag of `cassbridge serve`.
hosts: [127.0.0.1]
listen: 127.0.0.1:9050 # Any but loopback needs TLS.
metrics-listen: 127.0.0.1:9051

# username: bridge
# password-file: /etc/cassbridge/bridge.password
# tls-cert: /etc/cassbridge/bridge.pem
# tls-key: /etc/cassbridge/bridge.key
# tls-ca: /etc/cassbridge/ca.pem
