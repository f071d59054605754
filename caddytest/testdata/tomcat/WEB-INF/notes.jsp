<%-- Notes that live in the visitor's session. An error page, unlike another JSP, is given a DELETE. --%>
<%@ page contentType="text/html; charset=UTF-8" isErrorPage="true" import="java.net.*,java.util.*" %>
<%
if (session.getAttribute("notes") == null) {
	Map<String, String> first = new TreeMap<>();
	for (String name : new String[] {"two words", "c++", "50% off", "report;v2", "red,blue", "ann@home", "привет"}) {
		first.put(name, "in " + name);
	}
	session.setAttribute("notes", first);
}
Map<String, String> notes = (Map<String, String>) session.getAttribute("notes");

if (request.getServletPath().equals("/notes")) {
	String name = request.getPathInfo().substring(1);
	if (!notes.containsKey(name)) {
		response.setStatus(404);
	} else if (request.getMethod().equals("DELETE")) {
		notes.remove(name);
		response.setStatus(204);
	} else {
		out.print(notes.get(name));
	}
	return;
}
if (request.getMethod().equals("POST")) {
	if (request.getParameter("user") != null) {
		session.setAttribute("user", request.getParameter("user"));
	} else {
		Part file = request.getPart("file");
		notes.put(file.getSubmittedFileName(), new String(file.getInputStream().readAllBytes()));
	}
	response.sendRedirect(response.encodeRedirectURL("/app/home"));
	return;
}
String home = response.encodeURL("/app/home"), only = request.getParameter("q");
%>
<% if (session.getAttribute("user") == null) { %>
	<form method="post" action="<%= home %>"><input name="user"></form>
<% } else { %>
	Hello, <%= session.getAttribute("user") %>
	<form method="post" action="<%= home %>" enctype="multipart/form-data"><input type="file" name="file"></form>
	<% for (String name : notes.keySet()) if (only == null || name.contains(only)) { %>
		<% String escaped = URLEncoder.encode(name, "UTF-8"); %>
		<a href="<%= response.encodeURL("/app/notes/" + escaped.replace("+", "%20")) %>"><%= name %></a>
		<a href="<%= response.encodeURL("/app/home?q=" + escaped) %>">similar</a>
	<% } %>
<% } %>
