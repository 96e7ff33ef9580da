from pratique_client.gateway.cli import main

main()
