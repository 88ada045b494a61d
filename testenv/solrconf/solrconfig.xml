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
    <autoSoftCommit>
      <maxTime>${softCommitMillis:-1}</maxTime>
    </autoSoftCommit>
  </updateHandler>
  <requestHandler name="/select" class="solr.SearchHandler"/>
  <initParams path="/update/**">
    <lst name="defaults">
      <str name="update.chain">${chain:plain}</str>
    </lst>
  </initParams>
  <updateRequestProcessorChain name="plain">
    <processor class="solr.LogUpdateProcessorFactory"/>
    <processor class="solr.DistributedUpdateProcessorFactory"/>
    <processor class="solr.RunUpdateProcessorFactory"/>
  </updateRequestProcessorChain>
  <updateRequestProcessorChain name="ignoreCommits">
    <processor class="solr.IgnoreCommitOptimizeUpdateProcessorFactory">
      <int name="statusCode">${commitStatus:403}</int>
    </processor>
    <processor class="solr.LogUpdateProcessorFactory"/>
    <processor class="solr.DistributedUpdateProcessorFactory"/>
    <processor class="solr.RunUpdateProcessorFactory"/>
  </updateRequestProcessorChain>
</config>
