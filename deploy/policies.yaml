# The rules that a CRD's schema cannot express.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: nimbus-vpc-in-use}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [nimbus.dev], apiVersions: ["*"], resources: [vpcs], operations: [DELETE]}
  validations:
    - expression: oldObject.?status.?attachments.orValue(0) == 0
      messageExpression: >-
        'status.attachments: VPC ' + oldObject.metadata.name + ' still has '
        + string(oldObject.status.attachments) + ' Machines; delete their VPCAttachments first'
    - expression: oldObject.?status.?clusters.orValue([]).size() == 0
      messageExpression: >-
        'status.clusters: Cluster ' + oldObject.status.clusters[0] + ' is in this VPC; delete it first'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: nimbus-vpc-in-use}
spec: {policyName: nimbus-vpc-in-use, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: nimbus-prefixes-in-use}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [nimbus.dev], apiVersions: ["*"], resources: [vpcs], operations: [UPDATE]}
  variables:
    - name: lost
      expression: >-
        oldObject.spec.?vpcPrefixes.orValue([]).filter(old,
        oldObject.?status.?vpcPrefixes.orValue([]).exists(state,
        state.name == old.name && state.status == 'STATUS_ALLOCATED')
        && !object.spec.?vpcPrefixes.orValue([]).exists(kept, kept.name == old.name && kept.value == old.value))
  validations:
    - expression: variables.lost.size() == 0
      messageExpression: >-
        "spec.vpcPrefixes: a Cluster uses '" + variables.lost[0].name + "'; leave it as it is"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: nimbus-prefixes-in-use}
spec: {policyName: nimbus-prefixes-in-use, validationActions: [Deny]}
---
# etcd is shared, and the controller must have room to add its finalizer and status. Formatting an
# object is the only way in CEL to measure all of it, managedFields included.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: nimbus-object-size}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [nimbus.dev]
        apiVersions: ["*"]
        resources:
          [clusters, consolesessions, machineorders, powerrequests, vpcs, vpcattachments, vpcpeerings,
           firewallpolicies, publicips, traces]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: not-by-the-controller
      expression: request.userInfo.username != 'system:serviceaccount:nimbus-system:nimbus-controller'
  variables:
    - name: usual
      expression: >-
        {'VPC': @max_vpc_kib@, 'VPCPeering': @max_vpc_kib@, 'VPCAttachment': @max_attachment_kib@, 'FirewallPolicy': @max_policy_kib@,
        'Cluster': @max_policy_kib@, 'MachineOrder': @max_attachment_kib@}
        [?request.kind.kind].orValue(@max_small_object_kib@)
    - name: raised
      expression: >-
        has(namespaceObject.metadata.annotations) && 'nimbus.dev/max-object-kib' in namespaceObject.metadata.annotations
        ? int(namespaceObject.metadata.annotations['nimbus.dev/max-object-kib']) : 0
    - name: kib
      expression: "variables.raised > variables.usual ? variables.raised : variables.usual"
    - name: bytes
      expression: size(bytes('%s'.format([object])))
  validations:
    # One that is over the limit already may still be changed, as long as it does not grow.
    - expression: >-
        variables.bytes <= variables.kib * 1024
        || (oldObject != null && variables.bytes <= size(bytes('%s'.format([oldObject]))))
      messageExpression: >-
        'it has ' + string(variables.bytes / 1024) + ' KiB with its metadata, and the limit for a '
        + request.kind.kind + ' is ' + string(variables.kib) + ' KiB'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: nimbus-object-size}
spec: {policyName: nimbus-object-size, validationActions: [Deny]}
---
# A DPU's object is the record of who holds what, so a slip there could give an address two owners.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: nimbus-dpu-writers}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [nimbus.dev]
        apiVersions: ["*"]
        resources: [dpus, dpus/status]
        operations: [UPDATE]
  validations:
    - expression: >-
        object.spec == oldObject.spec
        || request.userInfo.username == 'system:serviceaccount:nimbus-system:nimbus-controller'
      message: "spec: only the controller writes a DPU; change its Machine or attachments instead"
    - expression: >-
        request.?subResource.orValue('') != 'status'
        || (request.userInfo.username + ':').startsWith('nimbus:dpu:' + object.metadata.name + ':')
      message: "status: only this DPU's operator writes it; to give up on the DPU, delete the object"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: nimbus-dpu-writers}
spec: {policyName: nimbus-dpu-writers, validationActions: [Deny]}
---
# DPUs fetch a RuleSet once, and trust its name from then on.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: nimbus-rule-set-writers}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [nimbus.dev]
        apiVersions: ["*"]
        resources: [rulesets]
        operations: [CREATE, UPDATE]
  validations:
    - expression: >-
        request.userInfo.username == 'system:serviceaccount:nimbus-system:nimbus-controller'
      message: "only the controller writes a RuleSet; change its FirewallPolicy instead"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: nimbus-rule-set-writers}
spec: {policyName: nimbus-rule-set-writers, validationActions: [Deny]}
---
# The controller grants nothing but an operator's rights, and a tenant's in its own Namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: nimbus-operator-rights}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: ["*"]
        resources: [roles, clusterroles, rolebindings, clusterrolebindings]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: by-the-controller
      expression: request.userInfo.username == 'system:serviceaccount:nimbus-system:nimbus-controller'
  variables:
    - name: forATenant
      expression: >-
        request.kind.kind == 'RoleBinding' && object.metadata.name in ['nimbus:tenant', 'nimbus:tenant-viewer']
        && has(namespaceObject.metadata.labels) && 'nimbus.dev/tenant' in namespaceObject.metadata.labels
    - name: verbs
      expression: >-
        request.kind.kind == 'Role'
        ? {'coordination.k8s.io/leases': ['create', 'patch'], '/secrets': ['get']}
        : {'nimbus.dev/dpus': ['get', 'list', 'watch'], 'nimbus.dev/dpus/status': ['patch'],
        'nimbus.dev/memberships': ['get', 'list', 'watch'], 'nimbus.dev/rulesets': ['get'],
        'certificates.k8s.io/certificatesigningrequests': ['create', 'get']}
  validations:
    - expression: >-
        variables.forATenant || (object.metadata.name.startsWith('nimbus:dpu:')
        && request.?namespace.orValue('') in ['', 'nimbus-dpu-leases'])
      message: "metadata.name: the controller writes only the roles and bindings of operators and tenants"
    - expression: >-
        !has(object.roleRef) || (object.roleRef.name == object.metadata.name
        && (variables.forATenant ? object.roleRef.kind == 'ClusterRole'
        : object.roleRef.kind + 'Binding' == request.kind.kind))
      message: "roleRef: the controller binds an operator only to its own role"
    - expression: >-
        !has(object.aggregationRule) && object.?rules.orValue([]).all(rule, !has(rule.nonResourceURLs)
        && rule.apiGroups.all(group, rule.resources.all(resource, rule.verbs.all(verb,
        verb in variables.verbs[?(group + '/' + resource)].orValue([])))))
      message: "rules: the controller grants only what an operator needs"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: nimbus-operator-rights}
spec: {policyName: nimbus-operator-rights, validationActions: [Deny]}
---
# With any other Secret there, it could have a token issued for another ServiceAccount.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: nimbus-bmc-passwords}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: nimbus-system}}
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], resources: [secrets], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: by-the-controller
      expression: request.userInfo.username == 'system:serviceaccount:nimbus-system:nimbus-controller'
  validations:
    - expression: object.metadata.name.startsWith('bmc.') && object.type == 'Opaque'
      message: "metadata.name: here the controller writes only the passwords of BMCs"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: nimbus-bmc-passwords}
spec: {policyName: nimbus-bmc-passwords, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: nimbus-tenant-namespaces}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], resources: [namespaces], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
    - name: by-the-controller
      expression: request.userInfo.username == 'system:serviceaccount:nimbus-system:nimbus-controller'
  variables:
    - name: metadata
      expression: "object != null ? object.metadata : oldObject.metadata"
  validations:
    - expression: >-
        !variables.metadata.name.matches('^(default$|kube-|nimbus-)')
        && 'nimbus.dev/tenant' in variables.metadata.?labels.orValue({})
      message: "metadata.name: the controller writes only the Namespaces of Tenants"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: nimbus-tenant-namespaces}
spec: {policyName: nimbus-tenant-namespaces, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: nimbus-tenant-in-use}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [nimbus.dev], apiVersions: ["*"], resources: [tenants], operations: [DELETE]}
  validations:
    - expression: >-
        oldObject.?status.?machines.orValue(0) == 0
        || oldObject.metadata.?annotations[?'nimbus.dev/release-machines'].orValue('') == 'true'
      messageExpression: >-
        'status.machines: ' + oldObject.metadata.name + ' still holds ' + string(oldObject.status.machines)
        + ' Machines; to erase them, run: nimbus tenant delete ' + oldObject.metadata.name + ' --release-machines'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: nimbus-tenant-in-use}
spec: {policyName: nimbus-tenant-in-use, validationActions: [Deny]}
---
# The platform team may write Clusters in every Namespace. Anyone else is a tenant.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: nimbus-tenants-clusters}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [nimbus.dev], apiVersions: ["*"], resources: [clusters], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
    - name: by-a-tenant
      expression: >-
        !authorizer.group('nimbus.dev').resource('clusters')
        .check(request.operation == 'DELETE' ? 'delete' : 'patch').allowed()
  variables:
    - name: before
      expression: "oldObject != null ? oldObject.spec : {'maxCordonedPercent': 25}"
  validations:
    - expression: "[object, oldObject].all(one, one == null || has(one.spec.zone))"
      message: "spec.kubeconfigSecret: only the platform team writes a Cluster whose control plane it brings"
      reason: Forbidden
    - expression: >-
        request.operation != 'CREATE'
        || (has(namespaceObject.metadata.labels) && 'nimbus.dev/tenant' in namespaceObject.metadata.labels)
      message: "this Namespace has no Tenant, and so no quota of Clusters; ask the platform team"
      reason: Forbidden
    - expression: >-
        object == null || ['quota', 'reservation', 'maxCordonedPercent'].all(
        field, object.spec[?field] == variables.before[?field])
      message: "spec: only the platform team sets quota, reservation and maxCordonedPercent"
      reason: Forbidden
    # Without them, it would leave a control plane running that no quota counts.
    - expression: >-
        object == null || oldObject == null || oldObject.metadata.?finalizers.orValue([]).all(
        one, !one.startsWith('nimbus.dev/') || one in object.metadata.?finalizers.orValue([]))
      message: "metadata.finalizers: only Nimbus removes its own"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: nimbus-tenants-clusters}
spec: {policyName: nimbus-tenants-clusters, validationActions: [Deny]}
