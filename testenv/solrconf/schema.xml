<schema name="testenv" version="1.6">
  <uniqueKey>id</uniqueKey>
  <field name="id" type="string" required="true" docValues="${idValues:true}"/>
  <field name="_version_" type="long" indexed="false" stored="false"/>
  <dynamicField name="*_s" type="string"/>
  <dynamicField name="*_ss" type="string" multiValued="true"/>
  <dynamicField name="*_t" type="text"/>
  <dynamicField name="*_i" type="int"/>
  <dynamicField name="*_l" type="long"/>
  <dynamicField name="*_ls" type="long" multiValued="true"/>
  <dynamicField name="*_d" type="double"/>
  <dynamicField name="*_b" type="boolean"/>
  <dynamicField name="*_dt" type="date"/>
  <fieldType name="string" class="solr.StrField" docValues="true"/>
  <fieldType name="int" class="solr.IntPointField" docValues="true"/>
  <fieldType name="long" class="solr.LongPointField" docValues="true"/>
  <fieldType name="double" class="solr.DoublePointField" docValues="true"/>
  <fieldType name="date" class="solr.DatePointField" docValues="true"/>
  <fieldType name="boolean" class="solr.BoolField"/>
  <fieldType name="text" class="solr.TextField">
    <analyzer>
      <tokenizer name="standard"/>
      <filter name="lowercase"/>
    </analyzer>
  </fieldType>
</schema>
