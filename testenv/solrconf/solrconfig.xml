<config>
  <luceneMatchVersion>9.12</luceneMatchVersion>
  <directoryFactory class="solr.NRTCachingDirectoryFactory"/>
  <schemaFactory class="ClassicIndexSchemaFactory"/>
  <updateHandler class="solr.DirectUpdateHandler2">
    <updateLog enable="${logged:true}"/>
    <autoCommit>
      <maxTime>${commitMillis:15000}</maxTime>
      <openSearcher>false</openSearcher>
    </autoCommit>
  </updateHandler>
  <requestHandler name="/select" class="solr.SearchHandler"/>
</config>
