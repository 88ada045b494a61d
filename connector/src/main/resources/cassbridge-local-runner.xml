<configuration>
  <property>
    <name>mapred.output.committer.class</name>
    <value>io.cassbridge.hadoop.MapredCommitter</value>
  </property>
</configuration>
