<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom" xml:lang="en">
  <id>{{ site_url }}/#{{ feed.key }}</id>
  <title>{{ feed.title }}</title>
  <updated>{{ feed.updated_at.isoformat(timespec="seconds") }}</updated>
  <author><name>Daybrief</name></author>
  <link rel="self" type="application/atom+xml" href="{{ site_url }}/atom/{{ secret }}"/>
  <link rel="alternate" type="text/html" href="{{ site_url }}/"/>
  {% for digest in feed.digests %}
  <entry>
    <id>{{ site_url }}/digests/{{ digest.id }}</id>
    <title>{{ digest.entry_title }}</title>
    <updated>{{ digest.made_at.isoformat(timespec="seconds") }}</updated>
    <link rel="alternate" type="text/html" href="{{ site_url }}/digests/{{ digest.id }}"/>
    <content type="html">{{ render_digest_html(digest, site_url) }}</content>
  </entry>
  {% endfor %}
</feed>
