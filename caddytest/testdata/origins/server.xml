<!-- Port -1 switches off the shutdown port. Without bindOnInit, the port opens only when the context is ready. -->
<Server port="-1">
	<Service name="Catalina">
		<Connector address="127.0.0.1" port="@PORT@" bindOnInit="false"/>
		<Engine name="Catalina" defaultHost="localhost">
			<Host name="localhost">
				<Context path="/app" docBase="@ROOT@/app"/>
			</Host>
		</Engine>
	</Service>
</Server>
