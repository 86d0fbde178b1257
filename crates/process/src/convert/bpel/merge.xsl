<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns="">
  <!-- Sets a variable for each child of $more. With $name, sets just that one, to the content of $more. -->
  <xsl:param name="more"/>
  <xsl:param name="name"/>
  <xsl:template match="/*">
    <xsl:copy>
      <xsl:for-each select="*">
        <xsl:variable name="own" select="local-name()"/>
        <xsl:if test="$own != $name and ($name or not($more/*[local-name() = $own]))"><xsl:copy-of select="."/></xsl:if>
      </xsl:for-each>
      <xsl:choose>
        <xsl:when test="$name"><xsl:element name="{$name}"><xsl:copy-of select="$more/node()"/></xsl:element></xsl:when>
        <xsl:otherwise><xsl:copy-of select="$more/*"/></xsl:otherwise>
      </xsl:choose>
    </xsl:copy>
  </xsl:template>
</xsl:stylesheet>
