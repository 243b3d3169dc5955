<?xml version="1.0" encoding="utf-8"?>
<rss version="2.0" xmlns:dc="http://purl.org/dc/elements/1.1/">
<channel>
  <title>{{ outlet.name }}</title>
  <link>{{ origin }}/</link>
  <description>{{ notice }}</description>
  <language>en</language>
  {% for article in outlet.articles %}
  <item>
    <title>{{ article.title }}</title>
    <link>{{ origin }}{{ article.path }}</link>
    <guid>{{ origin }}{{ article.path }}</guid>
    <pubDate>{{ article.published | rfc822 }}</pubDate>
    <dc:creator>{{ article.author }}</dc:creator>
    <category>{{ article.section }}</category>
    <description>{{ article.paragraphs[0] | truncate(140, end="…") }}</description>
  </item>
  {% endfor %}
</channel>
</rss>
