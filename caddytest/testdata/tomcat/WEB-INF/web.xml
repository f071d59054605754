<web-app xmlns="https://jakarta.ee/xml/ns/jakartaee" version="6.0" metadata-complete="true">
	<request-character-encoding>UTF-8</request-character-encoding>
	<session-config>
		<tracking-mode>URL</tracking-mode>
	</session-config>
	<servlet>
		<servlet-name>notes</servlet-name>
		<jsp-file>/WEB-INF/notes.jsp</jsp-file>
		<multipart-config/>
	</servlet>
	<servlet-mapping>
		<servlet-name>notes</servlet-name>
		<url-pattern></url-pattern>
		<url-pattern>/home</url-pattern>
		<url-pattern>/notes/*</url-pattern>
	</servlet-mapping>
</web-app>
